# Paste this at https://api.slack.com/apps: Create New App, From a manifest. See docs/chat-apps.md.
display_information:
  name: Tidings
  description: An assistant that writes first only when something matters.
features:
  app_home:
    home_tab_enabled: false
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: Tidings
    always_online: true
  slash_commands:
    - command: /tidings
      description: Run a Tidings command
      usage_hint: help, status, watch, tasks, remind, search
      should_escape: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read # mentions in channels
      - channels:history # replies in a public channel's threads, and mentions while it was down
      - channels:read # a public channel's name
      - chat:write # replies and alerts
      - commands # /tidings
      - files:read # photos, documents and voice clips
      - files:write # sending a file
      - groups:history # as channels:history, for private channels
      - groups:read # a private channel's name
      - im:history # messages sent to the app, also while it was down
      - im:write # writing first
      - reactions:write # the sign that it is working
      - users:read # names, languages and time zones
settings:
  event_subscriptions:
    bot_events:
      - app_mention
      - message.channels
      - message.groups
      - message.im
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
