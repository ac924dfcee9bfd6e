"""Which assets have which kinds of check, and which gaps matter most."""
