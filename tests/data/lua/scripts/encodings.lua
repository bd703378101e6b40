-- The bytes of an object, in each encoding of a binary file.
for _, encoding in ipairs{'littleEndianEncoding', 'bigEndianEncoding'} do
   for _, size in ipairs{4, 8} do
      local path = os.tmpname()
      local file = torch.DiskFile(path, 'w'):binary()
      file[encoding](file):longSize(size):writeObject({torch.LongTensor{1, -2}, 1.5})
      file:close()
      local bytes = io.open(path, 'rb'):read('*a')
      io.write(bytes:gsub('.', function(byte) return ('%02x'):format(byte:byte()) end), '\n')
      os.remove(path)
   end
end
