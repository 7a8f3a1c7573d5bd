package dev.slotrun.relay.spi;

import dev.slotrun.Json;
import dev.slotrun.relay.RelayException;

/**
 * A call of a Relay's function. The Relay, the user and the key together name at most one run.
 *
 * @param digest the same for two calls exactly when their function and input are, whatever the layout of the JSON
 */
public record Trigger(String relayId, String user, String key, String function, Json input, String digest) {

    /** CONFLICT unless this is the call that started the run which has its key. */
    public void requireRepeatOf(String runId, String runDigest) {
        if (!digest.equals(runDigest)) {
            throw new RelayException(
                    RelayException.Reason.CONFLICT,
                    "this idempotency_key started run %s with other input; send that input, or use a new key"
                            .formatted(runId));
        }
    }
}
