package dev.slotrun.http;

import java.io.IOException;

/** Answers one kind of request, on a thread of its own. It may block. */
@FunctionalInterface
public interface Route {
    void answer(Exchange exchange) throws IOException;
}
