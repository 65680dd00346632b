"""Training the small network that finds burned-in text. It sees simulated pictures only."""
