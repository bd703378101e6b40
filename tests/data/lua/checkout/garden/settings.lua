local settings = {}
settings.STOP = 1
return settings
