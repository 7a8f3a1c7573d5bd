package dev.slotrun.e2b.internal.edge;

import dev.slotrun.base.JsonText;
import dev.slotrun.e2b.internal.control.ControlPlane;
import dev.slotrun.e2b.internal.fleet.Fleet;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.traffic.Envd;
import dev.slotrun.e2b.internal.traffic.Interpreter;
import dev.slotrun.e2b.internal.traffic.PortProxy;
import dev.slotrun.e2b.internal.traffic.VolumeContent;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.HttpError;
import dev.slotrun.http.Query;
import dev.slotrun.http.Route;
import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Finds out whom a request is for, since one port serves the control plane and every sandbox, and shapes refusals. */
public final class Router implements Route {
    private static final Pattern SANDBOX_HOST = Pattern.compile("([0-9]{1,5})-(s[0-9a-f]{20})\\..*");
    private static final Duration DISCARD_TIME = Duration.ofSeconds(30);
    private static final Duration DISCARD_PAUSE = Duration.ofSeconds(2);

    private final Fleet fleet;
    private final ControlPlane controlPlane;
    private final VolumeContent volumes;

    /** An empty id means that the request names no sandbox. */
    private record Target(String id, int port) {
        boolean isOurs() {
            return port == Envd.PORT || port == Interpreter.PORT;
        }
    }

    public Router(Fleet fleet, ControlPlane controlPlane, VolumeContent volumes) {
        this.fleet = fleet;
        this.controlPlane = controlPlane;
        this.volumes = volumes;
    }

    @Override
    public void answer(Exchange exchange) throws IOException {
        exchange.acceptGzip();
        aimRefusals(exchange, new Target("", Envd.PORT));
        Target target = target(exchange);
        aimRefusals(exchange, target);
        dispatch(exchange, target);
    }

    private static void aimRefusals(Exchange exchange, Target target) {
        exchange.refuseAs((_, error) -> Wire.reply(exchange, error.status(), shape(exchange, target, error)));
        // What goes to a sandbox's own listener may be a conversation, which waits for the reply.
        exchange.awaitBodyOnRefusal(target.isOurs() ? DISCARD_TIME : Duration.ZERO, DISCARD_PAUSE);
    }

    private static Target target(Exchange exchange) {
        Matcher host = SANDBOX_HOST.matcher(exchange.host().toLowerCase(Locale.ROOT));
        boolean byHost = host.matches();
        boolean forInterpreter =
                exchange.rawPath().equals("/execute") || exchange.rawPath().startsWith("/contexts");
        String port = exchange.header("E2b-Sandbox-Port", byHost ? host.group(1) : "");
        return new Target(exchange.header("E2b-Sandbox-Id", byHost ? host.group(2) : ""), (int)
                Query.number("the sandbox's port", port, forInterpreter ? Interpreter.PORT : Envd.PORT, 1, 65535));
    }

    private void dispatch(Exchange exchange, Target target) throws IOException {
        if (target.isOurs() && allowBrowsers(exchange)) {
            return;
        }
        Matcher volume = VolumeContent.PATH.matcher(exchange.rawPath());
        Optional<Sandbox> found = sandbox(exchange, target);
        found.ifPresent(sandbox -> exchange.actAs(sandbox.record().owner()));
        if (found.isPresent() && target.port() == Envd.PORT) {
            Envd.serve(exchange, found.get());
        } else if (found.isPresent() && target.port() == Interpreter.PORT) {
            Interpreter.serve(exchange, found.get());
        } else if (found.isPresent()) {
            PortProxy.serve(exchange, found.get(), target.port());
        } else if (volume.matches()) {
            volumes.serve(exchange, volume.group(1), volume.group(2));
        } else if (exchange.route().equals("GET /health")) {
            exchange.sendEmpty(204);
        } else {
            controlPlane.serve(exchange);
        }
    }

    private Optional<Sandbox> sandbox(Exchange exchange, Target target) {
        String token = exchange.header("X-Access-Token").orElse(null);
        if (!target.id().isEmpty()) {
            return Optional.of(fleet.find(target.id()).orElseThrow(Refusals::gone));
        }
        if (token != null) {
            return Optional.of(fleet.existing()
                    .filter(one -> Wire.sameSecret(one.record().spec().access().token(), token))
                    .findAny()
                    .orElseThrow(Refusals::gone));
        }
        if (exchange.rawPath().equals("/files")) {
            return Optional.of(fleet.existing()
                    .filter(one -> Envd.isSignedFor(exchange, one))
                    .findAny()
                    .orElseThrow(Envd::badSignature));
        }
        return Optional.empty();
    }

    /** Any page may call, because no credential here is one that a browser adds by itself. True for a preflight. */
    private static boolean allowBrowsers(Exchange exchange) {
        if (exchange.header("Origin").isEmpty()) {
            return false;
        }
        exchange.setHeader("Access-Control-Allow-Origin", "*");
        exchange.setHeader("Access-Control-Expose-Headers", "*");
        if (!exchange.method().equals("OPTIONS")) {
            return false;
        }
        exchange.setHeader("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE");
        exchange.setHeader("Access-Control-Allow-Headers", exchange.header("Access-Control-Request-Headers", "*"));
        exchange.setHeader("Access-Control-Max-Age", "7200");
        exchange.sendEmpty(204);
        return true;
    }

    private static Map<String, Object> shape(Exchange exchange, Target target, HttpError error) {
        if (error.status() == 502) {
            String message = (error.code().equals("stopped") ? Refusals.gone() : error).getMessage();
            return JsonText.object("code", 502, "sandboxId", target.id(), "message", message);
        }
        return Envd.isRpc(exchange) && target.port() == Envd.PORT
                ? Refusals.forConnect(error)
                : JsonText.object("code", error.status(), "message", error.getMessage());
    }
}
