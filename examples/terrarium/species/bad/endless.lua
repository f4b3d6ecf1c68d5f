-- It never returns, and even tries to catch the timeout. It is removed all the same.
diet = "carnivore"

function think(me)
  while true do
    pcall(function()
      while true do end
    end)
  end
end
