"""From a schedule back to MIR: pins, peeled trips and drains, checked before they are installed."""
