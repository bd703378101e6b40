"""All that runs inside a converted model. Generated source copies it, so it knows only torch and `functional`."""
