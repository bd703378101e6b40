-- No module, but it holds one.
local Tagger = torch.class('Tagger')

function Tagger:__init(words)
   self.words = words
   self.net = nn.Sequential():add(nn.Linear(3, #words)):add(garden.Gain(#words, 2))
end

function Tagger:tag(input, options)
   local _, best = self.net:forward(input):max(2)
   local tags = {}
   for i = 1, best:size(1) do
      if best[i][1] ~= garden.settings.STOP then table.insert(tags, self.words[best[i][1]]) end
   end
   return table.concat(tags, options and options.separator or ' '), self.net.output
end
