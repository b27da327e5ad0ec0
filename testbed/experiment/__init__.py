"""The orchestrator. It runs on the user's side, and drives an agent through whichever engine it is given."""
