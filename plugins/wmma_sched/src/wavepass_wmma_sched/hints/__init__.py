"""Choosing VGPRs for an order, and the hazards that follow from the choice."""
