package dev.slotrun.app.relay;

import dev.slotrun.Cancellation;
import dev.slotrun.RunnerException;
import dev.slotrun.app.tenants.Callers;
import dev.slotrun.http.HttpError;
import dev.slotrun.http.Route;
import dev.slotrun.http.Routes;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.RelayService;

/** The Relay routes and the run page. */
public final class RelayRoutes implements AutoCloseable {
    private static final String RELAY = "/api/relays/{id}";
    private static final String RUN = RELAY + "/runs/{run}";

    private final RelayService service;
    private final Cancellation closed = new Cancellation();

    public RelayRoutes(RelayService service) {
        this.service = service;
    }

    public void addTo(Routes operators) {
        Routes routes = operators.forUsers();
        var catalog = new ReleaseRoutes(service);
        var calls = new RunRoutes(service, closed);
        var details = new DetailRoutes(service, closed);
        routes.add("GET", "/api/relays", translating(catalog::relays));
        operators.add("GET", RELAY + "/releases", refusing(catalog::list));
        operators.add("POST", RELAY + "/releases", refusing(catalog::publish));
        routes.add("GET", RELAY + "/runs", refusing(calls::list));
        routes.add("POST", RELAY + "/runs", refusing(calls::trigger));
        routes.add("GET", RUN, refusing(calls::get));
        routes.add("POST", RUN + "/stop", refusing(calls::stop));
        routes.add("POST", RUN + "/resume", refusing(calls::resume));
        routes.add("GET", RUN + "/events", refusing(details::events));
        routes.add("GET", RUN + "/trace", refusing(details::trace));
        routes.add("GET", RUN + "/input", refusing(details::input));
        routes.add("GET", RUN + "/steps/{step}", refusing(details::step));
        routes.add("GET", RUN + "/steps/{step}/logs/{attempt}", refusing(details::log));
        RunPage.addTo(operators);
    }

    /** Callers that still wait get their run as it is. */
    @Override
    public void close() {
        closed.cancel();
    }

    private static Route refusing(Route route) {
        return translating(exchange -> {
            if (!Callers.relaysOf(exchange).test(exchange.pathParameter("id"))) {
                throw new HttpError(
                        403, "this key does not reach that Relay; GET /api/relays lists those that it does");
            }
            route.answer(exchange);
        });
    }

    private static Route translating(Route route) {
        return exchange -> {
            try {
                route.answer(exchange);
            } catch (RelayException | RunnerException refusal) {
                int status = refusal instanceof RelayException own ? status(own) : status((RunnerException) refusal);
                if (status == 503) {
                    exchange.setHeader("Retry-After", "1");
                }
                throw new HttpError(status, String.valueOf(refusal.getMessage()));
            }
        };
    }

    private static int status(RelayException refusal) {
        return switch (refusal.reason()) {
            case INVALID -> 400;
            case NOT_FOUND -> 404;
            case CONFLICT -> 409;
            case TOO_LARGE -> 413;
            case OVER_QUOTA -> 429;
            case STORAGE -> 500;
            case UNAVAILABLE -> 503;
        };
    }

    /** Publishing compiles the scripts and installs their packages in the caller's slot. */
    private static int status(RunnerException refusal) {
        return switch (refusal.reason()) {
            case NO_SLOT -> 403;
            case QUEUE_FULL, CLOSED, OUTAGE -> 503;
            default -> 500;
        };
    }
}
