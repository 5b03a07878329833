"""Local models: an exact SVM in each cell of a partition."""
