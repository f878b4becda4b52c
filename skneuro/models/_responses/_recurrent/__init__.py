"""The recurrent network from sound features to responses, and its compiled cells."""
