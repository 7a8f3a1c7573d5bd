package dev.slotrun.http;

import dev.slotrun.base.JsonText;
import java.io.IOException;
import java.util.Map;

/** How a family of routes words its refusals. */
@FunctionalInterface
public interface ErrorShape {
    /** The message as one line. It is the default. */
    ErrorShape TEXT = (exchange, error) -> {
        askToRetry(exchange, error);
        exchange.sendText(error.status(), error.getMessage() + "\n");
    };

    /** {@code {"error": message}}. */
    ErrorShape JSON = (exchange, error) -> {
        askToRetry(exchange, error);
        exchange.sendJson(error.status(), JsonText.write(Map.of("error", error.getMessage())));
    };

    void send(Exchange exchange, HttpError error) throws IOException;

    /** The same route, whose refusals have this shape. */
    default Route around(Route route) {
        return exchange -> {
            exchange.refuseAs(this);
            route.answer(exchange);
        };
    }

    private static void askToRetry(Exchange exchange, HttpError error) {
        if (error.status() == 429) {
            exchange.setHeader("Retry-After", "1");
        }
    }
}
