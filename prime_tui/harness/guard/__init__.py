"""What every write passes, unless a person made it: `checks`, which need no model, and then a model's `review`."""
