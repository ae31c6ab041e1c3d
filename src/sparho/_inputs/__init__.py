"""Checking and converting the arguments of an estimator's methods."""
