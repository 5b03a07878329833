"""Time fastsvm beside its installed peers, and check what each one solved.

Run ``python -m benchmarks --help`` from the root of the repository.
"""
