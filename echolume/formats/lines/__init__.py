"""Beamformed lines before scan conversion: RF, IQ, envelopes and pre-scan brightness."""
