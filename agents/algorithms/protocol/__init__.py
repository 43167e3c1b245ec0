"""The agent ``protocol``: a flowchart that a person can follow."""
