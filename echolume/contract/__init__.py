"""What `echolume.cpu` and `echolume.gpu` both implement, and the data that they are given."""
