"""The graph of models, and what each model's logic does with a column."""
