package dev.slotrun.e2b;

import dev.slotrun.base.Budget;
import dev.slotrun.http.Body;
import java.io.EOFException;
import java.io.IOException;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.ZipException;
import org.eclipse.jetty.io.EofException;

/** Finds out whom a request is for, since one port serves the control plane and every sandbox, and shapes refusals. */
final class Router {
    private static final Pattern SANDBOX_HOST = Pattern.compile("([0-9]{1,5})-(s[0-9a-f]{20})\\..*");

    private final Fleet fleet;
    private final ControlPlane controlPlane;
    private final VolumeContent volumes;
    private final Envd envd = new Envd();

    /** An empty id means that the request names no sandbox. */
    private record Target(String id, int port) {}

    Router(Fleet fleet, ControlPlane controlPlane, VolumeContent volumes) {
        this.fleet = fleet;
        this.controlPlane = controlPlane;
        this.volumes = volumes;
    }

    void serve(Call call) throws IOException {
        Target target = new Target("", Envd.PORT);
        try {
            target = target(call);
            dispatch(call, target);
        } catch (ApiError error) {
            refuse(call, target, error);
        } catch (Body.Refused | Budget.Exhausted refusal) {
            refuse(call, target, ApiError.of(refusal));
        } catch (ZipException | EOFException error) {
            // Jetty's own EofException means that the client has left.
            if (error instanceof EofException || call.header("Content-Encoding") == null) {
                throw error;
            }
            refuse(call, target, ApiError.invalid("the body is not whole gzip data: " + error.getMessage()));
        }
    }

    private static Target target(Call call) {
        Matcher host = SANDBOX_HOST.matcher(
                Objects.toString(call.request.getHttpURI().getHost(), "").toLowerCase(Locale.ROOT));
        boolean byHost = host.matches();
        boolean forInterpreter = call.path().equals("/execute") || call.path().startsWith("/contexts");
        String port = call.header("E2b-Sandbox-Port", byHost ? host.group(1) : "");
        return new Target(call.header("E2b-Sandbox-Id", byHost ? host.group(2) : ""), (int)
                Call.number("the sandbox's port", port, forInterpreter ? Interpreter.PORT : Envd.PORT, 1, 65535));
    }

    private void dispatch(Call call, Target target) throws IOException {
        boolean ours = target.port() == Envd.PORT || target.port() == Interpreter.PORT;
        if (ours && allowBrowsers(call)) {
            return;
        }
        Matcher volume = VolumeContent.PATH.matcher(call.path());
        Optional<Sandbox> found = sandbox(call, target);
        found.ifPresent(sandbox -> call.chargeTo(sandbox.record().owner()));
        if (found.isPresent() && target.port() == Envd.PORT) {
            envd.serve(call, found.get());
        } else if (found.isPresent() && target.port() == Interpreter.PORT) {
            Interpreter.serve(call, found.get());
        } else if (found.isPresent()) {
            PortProxy.serve(call, found.get(), target.port());
        } else if (volume.matches()) {
            volumes.serve(call, volume.group(1), volume.group(2));
        } else if (call.route().equals("GET /health")) {
            call.sendEmpty(204);
        } else {
            controlPlane.serve(call);
        }
    }

    private Optional<Sandbox> sandbox(Call call, Target target) {
        String token = call.header("X-Access-Token");
        if (!target.id().isEmpty()) {
            return Optional.of(fleet.find(target.id()).orElseThrow(ApiError::gone));
        }
        if (token != null) {
            return Optional.of(fleet.existing()
                    .filter(one -> Wire.sameSecret(one.record().spec().access().token(), token))
                    .findAny()
                    .orElseThrow(ApiError::gone));
        }
        if (call.path().equals("/files")) {
            return Optional.of(fleet.existing()
                    .filter(one -> Envd.isSignedFor(call, one))
                    .findAny()
                    .orElseThrow(Envd::badSignature));
        }
        return Optional.empty();
    }

    /** Any page may call, because no credential here is one that a browser adds by itself. True for a preflight. */
    private static boolean allowBrowsers(Call call) {
        if (call.header("Origin") == null) {
            return false;
        }
        call.setHeader("Access-Control-Allow-Origin", "*");
        call.setHeader("Access-Control-Expose-Headers", "*");
        if (!call.method().equals("OPTIONS")) {
            return false;
        }
        call.setHeader("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE");
        call.setHeader("Access-Control-Allow-Headers", call.header("Access-Control-Request-Headers", "*"));
        call.setHeader("Access-Control-Max-Age", "7200");
        call.sendEmpty(204);
        return true;
    }

    private static void refuse(Call call, Target target, ApiError error) throws IOException {
        call.stopWatching();
        if (call.response.isCommitted()) {
            // A broken connection is the only way left to say that the reply is not whole.
            throw new EofException(error.text());
        }
        if (target.port() == Envd.PORT || target.port() == Interpreter.PORT) {
            call.discardBody();
        }
        call.response.getHeaders().remove("Content-Length");
        call.response.getHeaders().remove("Content-Encoding");
        if (error.status == 502) {
            String message = error.code.equals("stopped") ? ApiError.gone().text() : error.text();
            call.sendJson(502, Wire.object("code", 502, "sandboxId", target.id(), "message", message));
        } else if (Envd.isRpc(call) && target.port() == Envd.PORT) {
            call.sendJson(error.status, error.forConnect());
        } else {
            call.sendJson(error.status, Wire.object("code", error.status, "message", error.text()));
        }
    }
}
