"""Converts fitted models to and from scikit-learn's own classes.

scikit-learn has no public way to set a fitted SVM's state, or to read the γ that it used.
The private attributes that this takes are confined to this package.
"""
