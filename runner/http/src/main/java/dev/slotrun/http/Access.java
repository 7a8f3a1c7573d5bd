package dev.slotrun.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.Durable;
import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.Objects;
import java.util.regex.Pattern;

/** Who may call. */
@FunctionalInterface
public interface Access {

    /** Throws an {@link HttpError} for anyone else. */
    void require(Exchange exchange);

    /** The same routes, for those who may call them, each as the user whom {@code X-User-ID} names. */
    default Route guard(Route routes) {
        String named = Objects.toString(System.getenv("DEFAULT_USER_ID"), "");
        String defaultUser = named.isEmpty() ? "default" : named;
        return ErrorShape.JSON.around(exchange -> {
            exchange.setHeader("X-Content-Type-Options", "nosniff");
            require(exchange);
            exchange.actAs(exchange.header("X-User-ID", defaultUser));
            exchange.refuseAs(ErrorShape.TEXT);
            routes.answer(exchange);
        });
    }

    /** To {@code /api} and {@code /mcp}, with {@code WORKSPACE_API_TOKEN}, or else a token that is kept in the state folder. */
    static Access byToken(Path stateDir) throws IOException {
        String given =
                Objects.toString(System.getenv("WORKSPACE_API_TOKEN"), "").strip();
        byte[] token = (given.isEmpty() ? storedToken(stateDir.resolve("token")) : given).getBytes(UTF_8);
        return exchange -> {
            String sent = exchange.header("X-Workspace-Token")
                    .filter(header -> !header.isEmpty())
                    .or(() -> exchange.header("Authorization")
                            .filter(header -> header.regionMatches(true, 0, "Bearer ", 0, 7))
                            .map(header -> header.substring(7)))
                    .orElse("");
            if ((exchange.path().startsWith("/api") || exchange.path().startsWith("/mcp"))
                    && !MessageDigest.isEqual(sent.strip().getBytes(UTF_8), token)) {
                throw new HttpError(401, "workspace execution authorization required");
            }
        };
    }

    /** With no token. A web page can reach loopback too, so whatever a browser would send is refused. */
    static Access forLocalCallers() {
        Pattern local =
                Pattern.compile("(localhost|127(\\.[0-9]{1,3}){3}|\\[::1])(:[0-9]+)?", Pattern.CASE_INSENSITIVE);
        return exchange -> {
            if (exchange.header("Origin").isPresent()
                    || !local.matcher(exchange.header("Host", "")).matches()) {
                throw new HttpError(403, "with --no-token, a request needs a loopback Host and no Origin");
            }
        };
    }

    @TrustedPaths(TrustedPaths.Reason.OWN)
    private static String storedToken(Path file) throws IOException {
        if (!Files.exists(file)) {
            byte[] random = new byte[32];
            new SecureRandom().nextBytes(random);
            Path draft = file.resolveSibling("token-" + ProcessHandle.current().pid());
            Durable.replace(draft, (HexFormat.of().formatHex(random) + "\n").getBytes(UTF_8));
            try {
                Files.createLink(file, draft);
                Durable.sync(file.resolveSibling("."));
            } catch (FileAlreadyExistsException first) {
                // Another process on this state folder made one meanwhile, and both use that.
            } finally {
                Files.delete(draft);
            }
        }
        String token = Text.withoutBom(Files.readString(file)).strip();
        if (token.isEmpty()) {
            throw new IOException(file + " is empty; delete it, and a new token is made");
        }
        System.err.println("slotrun: the API token is in " + file);
        return token;
    }
}
