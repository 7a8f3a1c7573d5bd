-- What the provider counted for each of an agent's calls, as [[input, cached input, output], ...]; null with no call.
ALTER TABLE attempts ADD COLUMN tokens TEXT;
