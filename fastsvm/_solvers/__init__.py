"""From a formulation to a solution and its report. No estimator is known here."""
