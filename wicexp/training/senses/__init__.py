"""Teach an encoder senses: from tagged words, from labelled pairs, and from a teacher."""
