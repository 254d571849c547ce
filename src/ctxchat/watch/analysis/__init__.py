"""What the model was left with: from an exchange to its report, its view and `/why`."""
