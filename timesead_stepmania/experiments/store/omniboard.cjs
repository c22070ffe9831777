// Loaded before Omniboard, which has no option for its host or its columns. It takes its login from the command line
// only, where every user of the machine could read it.
const { readFileSync } = require("node:fs");
const { createRequire } = require("node:module");
const { Server } = require("node:net");
const { join } = require("node:path");

const listenAnywhere = Server.prototype.listen;
Server.prototype.listen = function listenOnLoopback(port, ...others) {
  const onListening = others.find((other) => typeof other === "function");
  return listenAnywhere.call(this, { port: Number(port), host: "127.0.0.1" }, onListening);
};

process.argv.push("-u", process.env.OMNIBOARD_LOGIN);

// Omniboard sends one file in this way: its page.
const layout = readFileSync(join(__dirname, "omniboard-layout.js"), "utf8");
createRequire(process.argv[1])("express").response.sendFile = function sendPage(path) {
  this.type("html").send(readFileSync(path, "utf8").replace("</head>", () => `<script>${layout}</script></head>`));
};
