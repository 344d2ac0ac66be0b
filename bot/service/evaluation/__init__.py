"""Scoring a triage model by playing cases through real ticks, in a scratch folder."""
