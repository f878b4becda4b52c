"""How a model is played to and read, whatever the experiment."""
