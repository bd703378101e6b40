function spread(vector, like)
   return vector:view(1, -1):expandAs(like)
end
