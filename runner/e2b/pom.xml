<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.slotrun</groupId>
    <artifactId>slotrun-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>slotrun-e2b</artifactId>
  <description>Long-lived sandboxes behind E2B's protocol.</description>

  <properties>
    <protobuf.version>4.36.2</protobuf.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.slotrun</groupId>
      <artifactId>slotrun-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.slotrun</groupId>
      <artifactId>slotrun-artifacts</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.slotrun</groupId>
      <artifactId>slotrun-egress</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.slotrun</groupId>
      <artifactId>slotrun-http</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.slotrun</groupId>
      <artifactId>slotrun-database</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.slotrun</groupId>
      <artifactId>slotrun-tenants</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>com.google.protobuf</groupId>
      <artifactId>protobuf-java-util</artifactId>
      <version>${protobuf.version}</version>
    </dependency>
    <dependency>
      <groupId>org.bouncycastle</groupId>
      <artifactId>bcpkix-jdk18on</artifactId>
      <version>1.87</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <!-- Fetches this machine's protoc from Maven Central. Version 4 and later refuse Debian 12's Maven. -->
      <plugin>
        <groupId>io.github.ascopes</groupId>
        <artifactId>protobuf-maven-plugin</artifactId>
        <version>3.10.2</version>
        <configuration>
          <protocVersion>${protobuf.version}</protocVersion>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>generate</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
