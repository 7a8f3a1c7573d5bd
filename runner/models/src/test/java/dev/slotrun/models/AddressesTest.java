package dev.slotrun.models;

import static dev.slotrun.models.Provider.ANTHROPIC;
import static dev.slotrun.models.Provider.OPENAI;
import static dev.slotrun.models.Stage.KEY;
import static dev.slotrun.models.Stage.answer;
import static dev.slotrun.models.Stage.says;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Where a request goes, and with which key. Every name here is loopback, by this module's own hosts file. */
class AddressesTest {
    @AutoClose
    private final Stage stage = new Stage();

    private Stage.Request ask(String base) {
        stage.environment.put("OPENAI_BASE_URL", base.replace("PORT", "" + stage.port));
        stage.chat(OPENAI, says("1")).say("Go.");
        return stage.requests.getLast();
    }

    @ParameterizedTest
    @CsvSource({
        "model_server:PORT/v1/,/v1/chat/completions,false",
        "localhost:PORT,/chat/completions,false",
        "mine.openai.azure.com:PORT/,/openai/v1/chat/completions,false",
        "localhost:PORT/openai/v1,/openai/v1/chat/completions,false",
        "localhost:PORT/openai/deployments/d?api-version=1,/openai/deployments/d/chat/completions?api-version=1,true",
        "localhost:PORT/openai/deployments/d/chat/completions?api-version=1,/openai/deployments/d/chat/completions?api-version=1,true"
    })
    void anAddressIsTakenAsPeopleCopyIt(String base, String target, boolean azureKey) {
        Stage.Request request = ask("http://" + base);
        assertThat(request.target()).isEqualTo(target);
        assertThat(request.headers().getFirst("Host")).isEqualTo(base.split(":", 2)[0] + ":" + stage.port);
        assertThat(request.headers().getFirst("Authorization")).isEqualTo("Bearer " + KEY);
        assertThat(request.headers().getFirst("api-key")).isEqualTo(azureKey ? KEY : null);
    }

    @Test
    void anthropicTakesAKeyOrElseAToken() {
        stage.environment.put("ANTHROPIC_AUTH_TOKEN", "token-0123456789");
        assertThatThrownBy(() -> stage.chat(ANTHROPIC, answer(401, KEY)).say("Go."))
                .hasMessageEndingWith("***; check ANTHROPIC_API_KEY");
        stage.environment.remove("ANTHROPIC_API_KEY");
        assertThatThrownBy(() ->
                        stage.chat(ANTHROPIC, answer(401, "token-0123456789")).say("Go."))
                .hasMessageEndingWith("***; check ANTHROPIC_AUTH_TOKEN");
        assertThat(stage.requests)
                .allMatch(each ->
                        each.target().equals("/v1/messages") && each.headers().containsKey("anthropic-version"))
                .extracting(each -> each.headers().getFirst("x-api-key") + " "
                        + each.headers().getFirst("Authorization"))
                .containsExactly(KEY + " null", "null Bearer token-0123456789");
    }

    /** The one server is both the proxy and the provider, and only a proxy is sent the whole address. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            api.example.test|HTTP_PROXY|''|true
            api.example.test|ALL_PROXY|other.test,|true
            model_server|http_proxy|''|true
            api.example.test|HTTPS_PROXY|''|false
            api.example.test|HTTP_PROXY|*|false
            api.example.test|HTTP_PROXY|other.test, Example.test|false
            example.test|HTTP_PROXY|.example.test|false
            api.example.test|HTTP_PROXY|*.example.test:PORT|false
            api.example.test|HTTP_PROXY|example.test:1|true
            notexample.test|HTTP_PROXY|example.test|true
            127.0.0.1|HTTP_PROXY|''|false
            localhost|HTTP_PROXY|''|false
            """)
    void aProxyIsUsedUnlessTheHostIsListed(String host, String variable, String listed, boolean proxied) {
        stage.environment.put(variable, "ada:p%40ss+@127.0.0.1:" + stage.port);
        stage.environment.put("NO_PROXY", listed.replace("PORT", "" + stage.port));
        Stage.Request request = ask("http://" + host + ":PORT/v1");
        assertThat(request.target()).startsWith(proxied ? "http://" + host : "/v1");
        assertThat(request.headers().getFirst("Proxy-Authorization")).isEqualTo(proxied ? "Basic YWRhOnBAc3Mr" : null);
    }

    /** Nothing is sent: a proxy that cannot be used is refused only where it would be. */
    @ParameterizedTest
    @CsvSource({
        "192.0.2.7,192.0.2.0/29,true", "192.0.2.8,192.0.2.0/29,false", "192.0.2.7,192.0.2.7,true",
        "192.0.2.7,192.0.2.7:443,true", "[2001:db8::1],2001:db8::/32,true", "[2001:db8::1],0.0.0.0/0,false"
    })
    void noProxyTakesAddressesAndBlocks(String host, String listed, boolean direct) {
        stage.environment.put("OPENAI_BASE_URL", "https://" + host);
        stage.environment.put("HTTPS_PROXY", "socks5://127.0.0.1:" + stage.port);
        stage.environment.put("no_proxy", listed);
        if (direct) {
            new Models(stage.environment).require(OPENAI);
        } else {
            assertThatThrownBy(() -> new Models(stage.environment).require(OPENAI))
                    .hasMessageStartingWith("HTTPS_PROXY is not an HTTP proxy's address");
        }
    }

    @ParameterizedTest
    @CsvSource({
        "OPENAI_BASE_URL,localhost:8/secret", "OPENAI_BASE_URL,ftp://localhost/secret",
                "OPENAI_BASE_URL,http://localhost:99999/secret",
        "OPENAI_BASE_URL,http://a:secret@model_server/v1", "OPENAI_API_KEY,secret’",
                "HTTP_PROXY,http://a:secret%@localhost"
    })
    void aWrongSettingIsNamedAndNotQuoted(String variable, String value) {
        stage.environment.put("OPENAI_BASE_URL", "http://example.test");
        stage.environment.put(variable, value);
        assertThatThrownBy(() -> new Models(stage.environment).require(OPENAI))
                .hasMessageStartingWith(variable)
                .hasMessageNotContaining("secret");
    }
}
