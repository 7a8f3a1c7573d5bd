package dev.slotrun.e2b.internal.control;

import dev.slotrun.base.Parallel;
import dev.slotrun.e2b.internal.fleet.Creation;
import dev.slotrun.e2b.internal.fleet.Fleet;
import dev.slotrun.e2b.internal.fleet.Outbound;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.fleet.SandboxRecord;
import dev.slotrun.e2b.internal.fleet.SandboxRecord.State;
import dev.slotrun.e2b.internal.templates.Templates;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Fields;
import dev.slotrun.http.HttpError;
import dev.slotrun.http.Route;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** The control plane's routes that change a sandbox. */
record LifecycleRoutes(Fleet fleet, Creation creation, Templates templates, Views views) {
    private static final int DEFAULT_REFRESH_SECONDS = 15;
    private static final int DEFAULT_FORK_SECONDS = 15;
    private static final int MAX_FORKS = 20;

    void addTo(ControlPlane routes) {
        for (String version : List.of("", "/v2")) {
            routes.add("POST", version + "/sandboxes", this::create);
            routes.add("POST", version + "/sandboxes/{id}/connect", this::connect);
            routes.add("POST", version + "/sandboxes/{id}/resume", this::connect);
        }
        routes.add("POST", "/sandboxes/{id}/fork", this::fork);
        routes.add("DELETE", "/sandboxes/{id}", exchange -> {
            ControlPlane.sandboxOf(exchange, fleet).kill();
            exchange.sendEmpty(204);
        });
        routes.add("POST", "/sandboxes/{id}/timeout", change((sandbox, body) -> {
            int seconds = body.require("timeout").wholeNumber("timeout", 0, Integer.MAX_VALUE);
            return () -> sandbox.setDeadline(seconds, true);
        }));
        routes.add("POST", "/sandboxes/{id}/refreshes", change((sandbox, body) -> {
            int seconds = body.wholeNumber("duration", DEFAULT_REFRESH_SECONDS, 3600);
            return () -> sandbox.setDeadline(seconds, false);
        }));
        routes.add("POST", "/sandboxes/{id}/pause", change((sandbox, body) -> {
            State how = body.flag("memory", true) ? State.FROZEN : State.STOPPED;
            return () -> sandbox.pause(how);
        }));
        routes.add("PUT", "/sandboxes/{id}/network", change((sandbox, body) -> {
            Outbound outbound = Outbound.parse(body.flag("allow_internet_access", true), body);
            return () -> sandbox.setOutbound(outbound);
        }));
    }

    /** Reads a body, and returns what to do once all of it is known to be understood. */
    private interface Change {
        Runnable plan(Sandbox sandbox, Fields body);
    }

    private Route change(Change change) {
        return exchange -> {
            Fields body = Wire.fields(exchange);
            Runnable planned = change.plan(ControlPlane.sandboxOf(exchange, fleet), body);
            body.refuseOthers();
            planned.run();
            exchange.sendEmpty(204);
        };
    }

    private void create(Exchange exchange) throws IOException {
        Sandbox sandbox = creation.create(
                exchange.user(),
                Wire.fields(exchange),
                exchange.header("Idempotency-Key").orElse(null));
        Wire.reply(exchange, 201, views.connection(sandbox.record()));
    }

    private void fork(Exchange exchange) throws IOException {
        Fields body = Wire.fields(exchange);
        int seconds = body.wholeNumber("timeout", DEFAULT_FORK_SECONDS, Integer.MAX_VALUE);
        int count = body.wholeNumber("count").orElse(1);
        body.refuseOthers();
        if (count < 1 || count > MAX_FORKS) {
            throw Refusals.invalid("count must be from 1 to " + MAX_FORKS);
        }
        Sandbox source = ControlPlane.sandboxOf(exchange, fleet);
        source.requireRunning();
        List<Map<String, Object>> forks = templates.withImageOf(
                source,
                image -> Parallel.map(
                        Collections.nCopies(count, source.record()), like -> forkOne(like, image, seconds)));
        Views.sayFilesOnly(exchange);
        Wire.reply(exchange, 201, forks);
    }

    private Map<String, Object> forkOne(SandboxRecord source, String image, int seconds) {
        try {
            return Map.of(
                    "sandbox",
                    views.connection(creation.fork(source, image, seconds).record()),
                    "memory",
                    false);
        } catch (HttpError error) {
            return Map.of("error", Map.of("code", error.status(), "message", error.getMessage()));
        }
    }

    private void connect(Exchange exchange) throws IOException {
        Fields body = Wire.fields(exchange);
        int seconds = body.wholeNumber("timeout", Creation.DEFAULT_TIMEOUT_SECONDS, Integer.MAX_VALUE);
        boolean keepMemory = body.flag("memory", true);
        body.refuseOthers();
        Sandbox sandbox = ControlPlane.sandboxOf(exchange, fleet);
        Wire.reply(exchange, sandbox.connect(seconds, keepMemory) ? 201 : 200, views.connection(sandbox.record()));
    }
}
