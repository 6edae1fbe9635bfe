-- Writes a key that reaches a replica after all that was written before. A full server lets a
-- script write once it has deleted, and a circuit can be forgotten there.

call('DEL', probe)
setFor(args.Life, 'checkpoint', args.ID, '')
return {}
