"""What a fit makes: a model, its reports and the training record, as immutable values."""
