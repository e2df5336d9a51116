"""Stage 2, loaded: what each agent puts in the model's context, as predicted, probed or recorded."""
