package dev.slotrun.temporal.internal.service;

import dev.slotrun.relay.spi.States;
import dev.slotrun.temporal.internal.run.Shared;
import dev.slotrun.temporal.internal.run.StoredState;

/** The lasting folders in the store. */
record StoreStates(Shared shared) implements States {
    @Override
    public long bytesOf(String relayId, String user) {
        return StoredState.of(shared, relayId, user).bytes();
    }

    @Override
    public void clear(String relayId, String user) {
        if (!StoredState.of(shared, relayId, user)
                .take(user, null)
                .orElseThrow(States::inUse)
                .give(null)) {
            throw States.inUse();
        }
    }
}
