"""Turning text into safe, styled terminal lines. No widgets live here."""
