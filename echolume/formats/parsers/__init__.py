"""Headers, data and codecs that the readers of clips, volumes and matrices share."""
