package dev.slotrun.app.tenants;

import dev.slotrun.app.artifact.Replies;
import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.Storage;
import dev.slotrun.base.JsonText;
import dev.slotrun.http.ErrorShape;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Fields;
import dev.slotrun.http.HttpError;
import dev.slotrun.http.Route;
import dev.slotrun.http.Routes;
import dev.slotrun.relay.RelayException;
import dev.slotrun.tenants.TenantException;
import dev.slotrun.tenants.UserSecrets;
import dev.slotrun.upkeep.Site;
import java.io.IOException;
import java.util.Map;

/** A user's own secrets and usage. */
public record TenantRoutes(Site site) {
    /** Room for a value of which every character is escaped. */
    private static final int LARGEST_BODY = 6 * UserSecrets.MAX_BYTES + 1024;

    public void addTo(Routes routes) {
        routes.add("GET", "/api/secrets", inJson(exchange -> exchange.sendJson(200, secretsOf(site, exchange.user()))));
        routes.add("PUT", "/api/secrets/{name}", inJson(this::setSecret));
        routes.add("DELETE", "/api/secrets/{name}", inJson(this::deleteSecret));
        routes.add("GET", "/api/usage", inJson(this::usage));
    }

    static Map<String, Object> secretsOf(Site site, String user) {
        return JsonText.object(
                "secrets",
                site.tenants().secrets().list(user).stream()
                        .map(secret -> JsonText.object("name", secret.name(), "updated_at", secret.updatedAt()))
                        .toList());
    }

    private void setSecret(Exchange exchange) throws IOException {
        Fields body;
        try {
            body = new Fields(JsonText.readObject(exchange.body(LARGEST_BODY, 4)), "");
        } catch (IOException quotesTheValue) {
            throw new HttpError(400, "the body is not a JSON object; write it as {\"value\":\"...\"}");
        }
        String value = body.requiredText("value");
        body.refuseOthers();
        String name = exchange.pathParameter("name");
        site.tenants().standing().requireStaying(exchange.user());
        boolean isNew = site.tenants().secrets().set(exchange.user(), name, value);
        Callers.audit(exchange, "secret.set", "name", name);
        exchange.sendJson(isNew ? 201 : 200, JsonText.object("name", name, "created", isNew));
    }

    private void deleteSecret(Exchange exchange) throws IOException {
        String name = exchange.pathParameter("name");
        site.tenants().secrets().delete(exchange.user(), name);
        Callers.audit(exchange, "secret.delete", "name", name);
        exchange.sendJson(200, JsonText.object("deleted", name));
    }

    private void usage(Exchange exchange) throws IOException {
        exchange.query().allowOnly("from", "to");
        Days days = Days.between(
                exchange.query("from").orElse(null), exchange.query("to").orElse(null));
        exchange.sendJson(
                200,
                Callers.asksForAllUsers(exchange)
                        ? site.usageOfAll(days.from(), days.to())
                        : site.usageOf(exchange.user(), days.from(), days.to()));
    }

    private static Route inJson(Route route) {
        return ErrorShape.JSON.around(exchange -> {
            try {
                route.answer(exchange);
            } catch (IllegalArgumentException malformed) {
                throw new HttpError(400, String.valueOf(malformed.getMessage()));
            } catch (TenantException refusal) {
                throw Callers.refusalOf(refusal);
            } catch (ArtifactException refusal) {
                throw new HttpError(Replies.status(refusal), String.valueOf(refusal.getMessage()));
            } catch (RelayException | Storage.Unavailable away) {
                throw new HttpError(503, String.valueOf(away.getMessage()));
            }
        });
    }
}
