"""Files for people and for other tools. Each appears whole or not at all."""
