package dev.slotrun.e2b;

import dev.slotrun.e2b.SandboxRecord.State;
import java.io.IOException;

/** The control plane's routes that change a sandbox. */
record LifecycleRoutes(Fleet fleet, Creation creation, Views views) {
    private static final int DEFAULT_REFRESH_SECONDS = 15;

    void addTo(ControlPlane routes) {
        routes.add("POST (?:/v2)?/sandboxes", this::create);
        routes.add("POST (?:/v2)?/sandboxes/{id}/(?:connect|resume)", this::connect);
        routes.add("DELETE /sandboxes/{id}", (call, owner, id) -> {
            fleet.owned(owner, id).kill();
            call.sendEmpty(204);
        });
        routes.add("POST /sandboxes/{id}/timeout", change((sandbox, body) -> {
            body.require("timeout");
            int seconds = body.number("timeout", 0, Integer.MAX_VALUE);
            return () -> sandbox.setDeadline(seconds, true);
        }));
        routes.add("POST /sandboxes/{id}/refreshes", change((sandbox, body) -> {
            int seconds = body.number("duration", DEFAULT_REFRESH_SECONDS, 3600);
            return () -> sandbox.setDeadline(seconds, false);
        }));
        routes.add("POST /sandboxes/{id}/pause", change((sandbox, body) -> {
            State how = body.flag("memory", true) ? State.FROZEN : State.STOPPED;
            return () -> sandbox.pause(how);
        }));
        routes.add("PUT /sandboxes/{id}/network", change((sandbox, body) -> {
            Outbound outbound = Outbound.parse(body.flag("allow_internet_access", true), body);
            return () -> sandbox.setOutbound(outbound);
        }));
    }

    /** Reads a body, and returns what to do once all of it is known to be understood. */
    private interface Change {
        Runnable plan(Sandbox sandbox, Fields body);
    }

    private ControlPlane.Route change(Change change) {
        return (call, owner, id) -> {
            Fields body = call.fields();
            Runnable planned = change.plan(fleet.owned(owner, id), body);
            body.refuseOthers();
            planned.run();
            call.sendEmpty(204);
        };
    }

    private void create(Call call, String owner, String unused) throws IOException {
        Sandbox sandbox = creation.create(owner, call.fields(), call.header("Idempotency-Key"));
        call.sendJson(201, views.connection(sandbox.record()));
    }

    private void connect(Call call, String owner, String id) throws IOException {
        Fields body = call.fields();
        int seconds = body.number("timeout", Creation.DEFAULT_TIMEOUT_SECONDS, Integer.MAX_VALUE);
        boolean keepMemory = body.flag("memory", true);
        body.refuseOthers();
        Sandbox sandbox = fleet.owned(owner, id);
        call.sendJson(sandbox.connect(seconds, keepMemory) ? 201 : 200, views.connection(sandbox.record()));
    }
}
