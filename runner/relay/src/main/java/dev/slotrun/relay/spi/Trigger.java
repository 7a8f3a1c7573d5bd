package dev.slotrun.relay.spi;

import dev.slotrun.Json;

/**
 * A call of a Relay's function. The Relay, the user and the key together name at most one run.
 *
 * @param digest the same for two calls exactly when their function and input are, whatever the layout of the JSON
 */
public record Trigger(String relayId, String user, String key, String function, Json input, String digest) {}
