-- `display` sent pictures and plots to a browser. Here it does nothing.
local function show(_, options) return type(options) == 'table' and options.win or 'window' end
return {image = show, images = show, plot = show, text = show, audio = show, configure = show}
