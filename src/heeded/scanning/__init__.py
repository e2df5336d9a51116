"""Predicting what each agent loads. Nothing here starts an agent."""
