package dev.slotrun.relay.spi;

import dev.slotrun.relay.RelayException;

/** The lasting folder that each user has for each Relay. */
public interface States {
    long bytesOf(String relayId, String user);

    /** Empties it. CONFLICT while a node holds it. */
    void clear(String relayId, String user);

    static RelayException inUse() {
        return new RelayException(
                RelayException.Reason.CONFLICT, "a node is using this state; try again once it has ended");
    }
}
