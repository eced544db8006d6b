# reqbot's Slack app. At https://api.slack.com/apps choose "Create New App", then "From a manifest", and paste this.
display_information:
  name: reqbot
  description: Takes a requirement from a thread to a draft merge request
features:
  bot_user:
    display_name: reqbot
    always_online: true
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot:
      - channels:history  # cards and replies in public channels
      - channels:read     # whether the bot is in a channel; picking one by name
      - chat:write
      - files:read        # screenshots and files on a card
      - files:write       # mock-ups, and pictures of the finished work
      - groups:history    # cards and replies in private channels
      - groups:read
      - im:history        # commands in direct messages
      - im:write          # telling on-call
      - reactions:read    # a thumb up on an ask
      - reactions:write   # receipts
      - users:read        # names, and who is a guest or from another workspace
settings:
  event_subscriptions:
    bot_events:
      - message.channels
      - message.groups
      - message.im
      - reaction_added
      - reaction_removed
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  token_rotation_enabled: false
