"""Learning to act in Gymnasium environments, by fitted Q iteration."""
