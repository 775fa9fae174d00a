"""What is to be fitted: the terms, the noise, and the settings that they leave open."""
