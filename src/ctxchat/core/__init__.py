"""What every layer shares: frozen records, errors, paths and text helpers."""
