"""Who answers, a rule or the model, and how their draft becomes a reply."""
