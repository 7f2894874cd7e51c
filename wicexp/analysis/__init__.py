"""Studies of words with a trained model: sense induction, semantic change and disambiguation."""
