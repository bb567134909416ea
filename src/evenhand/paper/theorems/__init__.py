"""The paper's theorems, tried on finite distributions whose truth is a sum."""
