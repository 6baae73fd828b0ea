name: frost-guard
description: Reads the frost switch in the shed, asks a model, and switches the greenhouse heater.
steps:
  - id: frost
    type: tool
    node: shed
    tool: {name: gpio_read, args: {board: uno, pin: 2}}
  - id: decide
    type: agent
    depends_on: [frost]
    agent:
      agent_type: native
      prompt: "The frost switch reads ${frost.output}, where 1 means frost. Heat? Answer only 1 or 0."
  - id: heater
    type: tool
    node: greenhouse
    depends_on: [decide]
    tool: {name: gpio_write, args: {board: relays, pin: 13, value: "${decide.output}"}}
outputs:
  - {name: frost, source: "${frost.output}"}
  - {name: heater, source: "${decide.output}"}
